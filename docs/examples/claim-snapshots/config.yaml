# For `fscd-adapter snapshots run` and `fscd-adapter run`. There is no `sources` section.
kafka:
  brokers: ["127.0.0.1:9092"]
  group: fscd-adapter
snapshots:
  changes_topic: changes
  events_topic: snapshot-events
  database: snapshots.db
mapping: mapping.yaml
fscd:
  url: "http://127.0.0.1:8083"
  duplicate: {id: ZFSCD, number: "042"}
# Any free port, because two commands share this file.
http: {listen: "127.0.0.1:0"}

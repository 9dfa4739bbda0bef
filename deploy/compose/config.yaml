# The adapter's configuration in docker-compose.yml.
kafka:
  brokers: ["kafka:9092"]
sources:
  ipm: {url: "http://simulators:8081"}
  ics: {url: "http://simulators:8082"}
fscd:
  url: "http://simulators:8083"
  duplicate: {id: ZFSCD, number: "042"}
mapping: /etc/fscd-adapter/mapping/mapping.yaml
# Short, so that a rejected event becomes a dead letter while you watch.
retry: {attempts: 3, initial: 1s, max: 10s}

# The console is closed until you add the lines that this command prints:
#   docker compose run --rm --no-deps adapter token YOUR-NAME --role operator

package snapshot

// Consumer is the name of the consumer of changes.
const Consumer = "snapshots"

// Command fscd-adapter posts policy and claim events to SAP FS-CD.
package main

import "github.com/fscd-adapter/fscd-adapter/cmd/cli"

func main() { cli.Main() }

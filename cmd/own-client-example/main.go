// Command own-client-example is the whole adapter with a site's own way to FS-CD.
// It imports no internal package, so a copy builds in another module.
package main

import "github.com/fscd-adapter/fscd-adapter/cmd/cli"

func main() { cli.Main(cli.WithClient(connect)) }

// Package cli holds the commands: flags and wiring only.
package cli

import (
	"os"

	"github.com/spf13/cobra"
)

// Main runs the command line and exits.
func Main() {
	root := &cobra.Command{Use: "fscd-adapter"}
	if root.Execute() != nil {
		os.Exit(1)
	}
}

//go:build unix

package httpclient

import (
	"errors"
	"syscall"
)

const canTellSilence = true

// socketIsSilent reports whether a socket is open and has nothing to read. If not, it may take a byte.
func socketIsSilent(socket syscall.RawConn) bool {
	var readErr error
	err := socket.Control(func(descriptor uintptr) {
		var first [1]byte
		_, readErr = syscall.Read(int(descriptor), first[:])
	})
	return err == nil && errors.Is(readErr, syscall.EAGAIN)
}

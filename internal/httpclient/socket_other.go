//go:build !unix

package httpclient

import "syscall"

// Here a socket cannot be read without waiting, so net/http makes every call.
const canTellSilence = false

func socketIsSilent(syscall.RawConn) bool { return false }

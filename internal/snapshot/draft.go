package snapshot

import (
	"context"
	"sync"

	"github.com/fscd-adapter/fscd-adapter/internal/snapshot/fold"
	"github.com/fscd-adapter/fscd-adapter/internal/snapshot/store"
)

// draft is a root's document while changes are applied to it. It is read only when one is.
type draft struct {
	document *fold.Document
	buffers  *buffers
	// leave gives back a large root's share of memory.
	leave func()
}

// buffers hold the stored JSON, which the document refers to, and the latest new one.
type buffers struct{ in, out []byte }

var spareBuffers = sync.Pool{New: func() any { return new(buffers) }}

func (d *draft) open(ctx context.Context, h *handler, head *store.Head) (err error) {
	if d.document != nil {
		return nil
	}
	if size := int64(head.Size()); size > largeBytes {
		if err := h.large.Acquire(ctx, size); err != nil {
			return err
		}
		d.leave = func() { h.large.Release(size) }
	}
	d.buffers = spareBuffers.Get().(*buffers)
	if d.buffers.in, err = h.store.Document(ctx, head, d.buffers.in[:0]); err != nil {
		return err
	}
	d.document = fold.Open(d.buffers.in)
	return nil
}

// text returns the document's JSON, which is valid until the next call.
func (d *draft) text() []byte {
	if size := len(d.buffers.in); cap(d.buffers.out) < size {
		d.buffers.out = make([]byte, 0, size+size/8)
	}
	d.buffers.out = d.document.AppendTo(d.buffers.out[:0])
	return d.buffers.out
}

func (d *draft) release() {
	if d.buffers != nil && cap(d.buffers.in)+cap(d.buffers.out) <= 2*largeBytes {
		spareBuffers.Put(d.buffers)
	}
	if d.leave != nil {
		d.leave()
	}
	*d = draft{}
}

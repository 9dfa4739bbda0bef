package lake

import (
	"context"
	"errors"
	"fmt"

	"github.com/fscd-adapter/fscd-adapter/internal/blob"
)

// Span selects the rows with After < SeenAt <= Through.
type Span struct {
	After, Through Micros
	// HappenedBefore, if set, lets files be left out in which nothing happened before it.
	HappenedBefore Micros
}

// Read visits a witness's rows in the order in which they were stored. It opens
// only the files that the span needs, and is safe beside Maintain.
func Read[T any, P Row[T]](ctx context.Context, l *Lake, witness Witness, span Span, visit func(*T) error) error {
	for vanished := ""; span.After < span.Through; {
		missing, err := readFiles[T, P](ctx, l, witness, &span, visit)
		if missing == "" || missing == vanished {
			return err
		}
		// The file was merged after it was listed, and a new listing has the rest of the span.
		vanished = missing
	}
	return nil
}

// readFiles moves the span's start past each file that it has read.
func readFiles[T any, P Row[T]](ctx context.Context, l *Lake, witness Witness, span *Span, visit func(*T) error) (missing string, _ error) {
	files, err := l.files(ctx, witness, max(span.After, 1), span.Through)
	if err != nil {
		return "", err
	}
	for _, file := range files {
		if file.last <= span.After || file.first > span.Through || span.HappenedBefore != 0 && file.oldest >= span.HappenedBefore {
			continue
		}
		err := decodeFile(ctx, l, file, func(batch []T) error {
			for i := range batch {
				if seen := P(&batch[i]).sighting().SeenAt; seen > span.After && seen <= span.Through {
					if err := visit(&batch[i]); err != nil {
						return err
					}
				}
			}
			return nil
		})
		if errors.Is(err, blob.ErrNotFound) {
			return file.key, err
		} else if err != nil {
			return "", err
		}
		span.After = file.last
	}
	return "", nil
}

func decodeFile[T any](ctx context.Context, l *Lake, file file, visit func([]T) error) error {
	data, err := l.Store.Get(ctx, file.key)
	if err != nil {
		return err
	}
	var visited error
	_, err = Decode(data, func(batch []T) error {
		visited = visit(batch)
		return visited
	})
	if err != nil && visited == nil {
		return fmt.Errorf("lake file %s: %w", file.key, err)
	}
	return err
}

package lake

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/internal/blob"
)

const (
	day = 24 * time.Hour
	// Beyond this many days, one listing of everything takes fewer calls than one for each day.
	listedDays = 30
	fileName   = "%d-%d-%d.parquet"
)

// file is a Parquet file whose name tells what is in it.
type file struct {
	key  string
	size int64
	// first and last are its rows' least and greatest SeenAt, and oldest their least HappenedAt.
	first, last, oldest Micros
	// merged says that another file has these rows too.
	merged bool
}

func dayPrefix(witness Witness, at time.Time) string {
	return string(witness) + "/date=" + at.Format(time.DateOnly) + "/"
}

func fileKey(witness Witness, first, last, oldest Micros) string {
	at := first.Time()
	return dayPrefix(witness, at) + at.Format("hour=15/") + fmt.Sprintf(fileName, first, last, max(oldest, 0))
}

// files lists a witness's files in the order of their rows, in the days from after to through.
func (l *Lake) files(ctx context.Context, witness Witness, after, through Micros) ([]file, error) {
	prefixes := []string{string(witness) + "/"}
	if after.Add(listedDays*day) > through {
		prefixes = nil
		for at := after.Time().Truncate(day); !at.After(through.Time()); at = at.Add(day) {
			prefixes = append(prefixes, dayPrefix(witness, at))
		}
	}
	var files []file
	for _, prefix := range prefixes {
		listed, err := l.Store.List(ctx, prefix)
		if err != nil {
			return nil, err
		}
		for _, info := range listed {
			if found, ok := parseFile(info); ok {
				files = append(files, found)
			}
		}
	}
	slices.SortFunc(files, func(a, b file) int { return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(b.last, a.last)) })
	var covered Micros
	for i := range files {
		files[i].merged = files[i].last <= covered
		covered = max(covered, files[i].last)
	}
	return files, nil
}

// parseFile leaves out what other tools put beside the lake's files.
func parseFile(info blob.Info) (file, bool) {
	found, name := file{key: info.Key, size: info.Size}, path.Base(info.Key)
	_, err := fmt.Sscanf(name, fileName, &found.first, &found.last, &found.oldest)
	return found, err == nil && path.Ext(name) == ".parquet"
}

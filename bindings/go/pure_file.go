//go:build !cgo || purego

package redlock

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
)

type fileRequest struct {
	path  string
	limit int
}

// fileReads has the reads that are under way. One that hangs keeps an OS thread, so
// later callers share it.
var fileReads = struct {
	sync.Mutex
	answers map[fileRequest][]func([]byte, error)
}{answers: map[fileRequest][]func([]byte, error){}}

// readLater calls answer on another goroutine, since the file's mount may hang.
func readLater(request fileRequest, answer func([]byte, error)) {
	fileReads.Lock()
	defer fileReads.Unlock()
	earlier := fileReads.answers[request]
	fileReads.answers[request] = append(earlier, answer)
	if earlier != nil {
		return
	}
	go func() {
		content, err := request.read()
		// The path may be a password in the wrong place.
		if failed := new(fs.PathError); errors.As(err, &failed) {
			err = failed.Err
		}
		fileReads.Lock()
		answers := fileReads.answers[request]
		delete(fileReads.answers, request)
		fileReads.Unlock()
		for _, answer := range answers {
			answer(content, err)
		}
	}()
}

func (r fileRequest) read() ([]byte, error) {
	file, err := os.Open(r.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, int64(r.limit)))
}

package adapter

import "github.com/fscd-adapter/fscd-adapter/internal/breaker"

func (j *job) hasNoKey() bool { return len(j.Events[0].Key) == 0 }

// waitsForCopy reports whether the job's event has no key, and a copy of it is under way. No lane keeps the two
// apart, and both would be mapped afresh. So the job begins again after the other, and finds it in the ledger.
func (a *Adapter) waitsForCopy(j *job) bool {
	if !j.hasNoKey() || j.events[0].routed.Ignored {
		return false
	}
	digest, ended := j.events[0].origin.Digest, make(chan struct{})
	other, underWay := a.keyless.LoadOrStore(digest, ended)
	if !underWay {
		j.onEnd = func() {
			a.keyless.Delete(digest)
			close(ended)
		}
		return false
	}
	go func() {
		select {
		case <-other.(chan struct{}):
			a.begin([]*job{j})
		case <-j.Context.Done():
			abandon([]*job{j}, breaker.Interrupted(j.Context))
		}
	}()
	return true
}

// end lets the copies go on that wait for the job.
func (j *job) end() {
	if j.onEnd != nil {
		j.onEnd()
	}
}

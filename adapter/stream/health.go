package stream

// Ready reports whether the engine is a member of its group, hears from the
// coordinator, and can write to Kafka. A rebalance does not change that.
func (e *Engine) Ready() bool {
	if s := e.session.Load(); s != nil && s.ctx.Err() == nil && !s.lease.Held() {
		return false
	}
	return e.joined.Load() && !e.reporter.refused.Load()
}

// Health returns an error while the engine is stuck in a way that only a
// restart mends. No outage of another system causes one.
func (e *Engine) Health() error { return e.steps.Health() }

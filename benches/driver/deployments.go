package main

import (
	"net"
	"strings"
	"syscall"
	"time"
)

func hosts(servers ...*server) string {
	var addresses []string
	for _, s := range servers {
		addresses = append(addresses, s.address)
	}
	return strings.Join(addresses, ",")
}

// quorum interleaves two clients, whose quorums differ in the fifth server only.
func quorum(b *bench) {
	four, frozen := "redis+quorum://"+hosts(b.redis(), b.redis(), b.redis(), b.redis()), b.redis()
	clients := []*worker{b.worker(ourC, four+","+b.redis().address), b.worker(ourC, four+","+frozen.address)}
	for _, w := range clients {
		w.cycle(100)
	}
	frozen.signal(syscall.SIGSTOP)
	medians := interleave(7, len(clients), func(i int) float64 {
		var acquires sample
		for _, took := range clients[i].ask("latencies", sized(1000, 100)) {
			acquires = append(acquires, 1000*ms(took))
		}
		return acquires.median()
	})
	b.note("The median acquire takes %s µs when healthy, and %s µs with one server frozen.", sample(medians[0]), sample(medians[1]))
	b.target("Median acquire against the healthy one", atMost(1.5), sample(medians[1]).over(medians[0])...)

	w, cycles := clients[1], sized(100_000, 1000)
	var memory, sockets sample
	for range 10 {
		w.cycle(cycles / 10)
		u := w.usage()
		memory, sockets = append(memory, u.memoryKB), append(sockets, u.sockets)
	}
	b.target("Growth of memory over "+figure(float64(cycles))+" cycles, KB", flatMemoryKB, memory.quantile(1)-memory[0])
	b.promise("Sockets meanwhile", atMost(10), sockets...)
}

func sentinel(b *bench) {
	b.note("Times run from the first `+switch-master` message, when the holder starts to release.")
	for _, fault := range []struct {
		name   string
		signal syscall.Signal
	}{{"killed", syscall.SIGKILL}, {"frozen", syscall.SIGSTOP}} {
		var holder sample
		waiter := b.trials(2, func() time.Duration {
			released, acquired := b.failOver(fault.signal)
			holder = append(holder, ms(released))
			return acquired
		})
		b.promise("Master "+fault.name+": the holder has released, ms", atMost(2000), holder...)
		b.promise("Master "+fault.name+": the waiter has acquired, ms", atMost(2000), waiter...)
	}
}

// failOver has one sentinel: an election among several only adds time before the switch.
func (b *bench) failOver(fault syscall.Signal) (released, acquired time.Duration) {
	master := b.redis("--repl-diskless-sync-delay", "0")
	host, port, _ := net.SplitHostPort(master.address)
	replica := b.redis("--replicaof", host, port)
	eventually("the replica", func() bool {
		return strings.Contains(master.admin.Info(ctx, "replication").Val(), "state=online")
	})
	watcher := b.redis("--sentinel")
	check(watcher.admin.Do(ctx, "SENTINEL", "MONITOR", "main", host, port, 1).Err())
	check(watcher.admin.Do(ctx, "SENTINEL", "SET", "main", "down-after-milliseconds", 500).Err())
	eventually("the sentinel to know the replica", func() bool {
		known, _ := watcher.admin.Do(ctx, "SENTINEL", "REPLICAS", "main").Slice()
		return len(known) == 1 && known[0].(map[any]any)["master-link-status"] == "ok"
	})
	switches := watcher.admin.Subscribe(ctx, "+switch-master")
	defer switches.Close()
	must(switches.ReceiveTimeout(ctx, patience))

	url := "redis+sentinel://" + watcher.address + "/main"
	holder := b.worker(ourC, url)
	holder.take(time.Hour)
	waiter := b.queued(ourC, url, holder, 1)
	eventually("the lock to reach the replica", func() bool { return replica.admin.Exists(ctx, contended).Val() == 1 })

	master.signal(fault)
	must(switches.ReceiveTimeout(ctx, patience))
	switched := now()
	_, gone := holder.give()
	return gone - switched, waiter.answer()[0] - switched
}

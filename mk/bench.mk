BENCH := build/bench

.PHONY: bench

# ONLY="c contention" selects scenarios, and QUICK=1 makes a smoke run.
bench: stage
	mkdir -p $(BENCH)
	$(CC) -O2 -Wall -Wextra -Werror -pthread -o $(BENCH)/c-worker benches/c/worker.c \
		$$(pkg-config --cflags --libs redlock hiredis)
	go -C benches build -o ../$(BENCH)/driver ./driver
	$(BENCH)/driver -build $(BENCH) -stage "$(STAGE)" $(if $(QUICK),-quick) $(ONLY)

/* Two jobs wait for one lock in a poll loop. Each overstays its ttl, to show the
 * event that tells a holder to stop.
 *
 *   cc poll.c $(pkg-config --cflags --libs redlock) && ./a.out [URL]
 */
#include <errno.h>
#include <poll.h>
#include <redlock.h>
#include <stdio.h>
#include <stdlib.h>

enum { JOBS = 2, TTL_MS = 1000 };

static redlock_error *error;

static void must(redlock_status status) {
    if (status == REDLOCK_OK) return;
    fprintf(stderr, "%s\n", redlock_error_message(error));
    exit(status);
}

int main(int argc, char **argv) {
    redlock_client *client;
    redlock_events *events;
    redlock_call *calls[JOBS];
    redlock_lock *locks[JOBS];
    must(redlock_client_new(argc > 1 ? argv[1] : "redis://127.0.0.1:6379", &client, &error));
    must(redlock_events_new(&events, &error));

    for (int job = 0; job < JOBS; job++) {
        must(redlock_acquire_start(client, "report", 6, TTL_MS, -1, NULL, &calls[job], &error));
        must(redlock_call_notify(calls[job], events, job /* the tag */, &error));
    }

    /* A real program polls its own descriptors beside this one. */
    struct pollfd readable = {.fd = redlock_events_fd(events), .events = POLLIN};
    for (int ended = 0; ended < JOBS;) {
        if (poll(&readable, 1, -1) < 0 && errno != EINTR) return EXIT_FAILURE;
        uint64_t job;
        redlock_event event;
        while ((event = redlock_events_next(events, &job)) != REDLOCK_EVENT_NONE) {
            if (event == REDLOCK_EVENT_DONE) {
                must(redlock_call_wait(calls[job], 0, &locks[job], &error));
                redlock_call_free(calls[job]);
                must(redlock_lock_notify(locks[job], events, job, &error));
                printf("job %d has the lock\n", (int)job + 1);
            } else if (event == REDLOCK_EVENT_LOST) {
                printf("job %d lost the lock\n", (int)job + 1);
                redlock_lock_free(locks[job]);
                ended++;
            }
        }
    }
    redlock_events_free(events);
    redlock_client_free(client);
    return EXIT_SUCCESS;
}

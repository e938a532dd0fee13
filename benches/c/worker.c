/* The C worker: worker libredlock|hiredis URL. driver/worker.go has the protocol. */
#define _GNU_SOURCE
#include <hiredis/hiredis.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <redlock.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

enum { TTL_MS = 10000, WAIT_MS = 60000, MAX_CALLERS = 64, MAX_READERS = 1000 };
static const char CONTENDED[] = "contended";
static const char RELEASE[] =
    "if redis.call('GET',KEYS[1])==ARGV[1] then return redis.call('DEL',KEYS[1]) end return 0";

typedef struct {
  pthread_t thread;
  char name[32], script[41], token[16];
  redisContext *redis;
  int64_t until, limit, done;
} caller;

static const char *url;
static void (*cycle)(caller *);
static redlock_client *client;
static redlock_options *options;
static caller callers[MAX_CALLERS];
static redlock_events *parked;
static redlock_lock *readers[MAX_READERS];
static int64_t reader_count;

static void require(bool condition, const char *otherwise) {
  if (condition) return;
  fprintf(stderr, "C worker: %s\n", otherwise);
  exit(1);
}

static void ok(redlock_status status, redlock_error *const *error) {
  if (status != REDLOCK_OK) require(false, redlock_error_message(*error));
}

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static void nap(int64_t ns) {
  if (ns > 0) nanosleep(&(struct timespec){ns / 1000000000, ns % 1000000000}, NULL);
}

static redlock_lock *acquire(const char *name, int64_t ttl_ms, int64_t wait_ms) {
  redlock_lock *lock;
  redlock_error *error;
  ok(lock_acquire(client, name, strlen(name), ttl_ms, wait_ms, options, &lock, &error), &error);
  return lock;
}

static void release(redlock_lock *lock) {
  redlock_error *error;
  ok(lock_release(lock, &error), &error);
  redlock_lock_free(lock);
}

static void libredlock_cycle(caller *self) { release(acquire(self->name, TTL_MS, 0)); }

static redisReply *expect(redisReply *reply, int type) {
  require(reply && reply->type == type, "hiredis got an unexpected reply");
  return reply;
}

static void hiredis_connect(caller *self) {
  self->redis = redisConnect("127.0.0.1", atoi(strrchr(url, ':') + 1));
  require(self->redis && !self->redis->err, "hiredis cannot connect");
  redisReply *sha = expect(redisCommand(self->redis, "SCRIPT LOAD %s", RELEASE), REDIS_REPLY_STRING);
  snprintf(self->script, sizeof self->script, "%s", sha->str);
  freeReplyObject(sha);
}

static void hiredis_acquire(caller *self, const char *name) {
  require(getrandom(self->token, sizeof self->token, 0) == sizeof self->token, "no random bytes");
  redisReply *reply = redisCommand(self->redis, "SET %s %b NX PX %d", name, self->token,
                                   sizeof self->token, TTL_MS);
  freeReplyObject(expect(reply, REDIS_REPLY_STATUS));
}

static void hiredis_release(caller *self, const char *name) {
  redisReply *reply = redisCommand(self->redis, "EVALSHA %s 1 %s %b", self->script, name,
                                   self->token, sizeof self->token);
  require(expect(reply, REDIS_REPLY_INTEGER)->integer == 1, "hiredis lost its lock");
  freeReplyObject(reply);
}

static void hiredis_cycle(caller *self) {
  if (!self->redis) hiredis_connect(self);
  hiredis_acquire(self, self->name);
  hiredis_release(self, self->name);
}

static redlock_info *inspect(const char *name) {
  redlock_info *info;
  redlock_error *error;
  ok(redlock_inspect(client, name, strlen(name), &info, &error), &error);
  return info;
}

static void await_free(const char *name) {
  for (bool held = true; held;) {
    redlock_info *info = inspect(name);
    held = redlock_info_kind(info) != REDLOCK_KIND_FREE;
    redlock_info_free(info);
  }
}

static void *run_cycles(void *argument) {
  caller *self = argument;
  for (self->done = 0; self->done < self->limit && now() < self->until; self->done++) cycle(self);
  if (strstr(url, "release=background")) await_free(self->name);
  return NULL;
}

static void cycles(int64_t start, int64_t count, int64_t span, int64_t limit) {
  require(count <= MAX_CALLERS, "too many callers");
  int64_t done = 0;
  /* The main thread is the first caller, and starts last. */
  for (int i = (int)count - 1; i >= 0; i--) {
    caller *self = &callers[i];
    snprintf(self->name, sizeof self->name, "c:%d", i);
    self->until = start + span;
    self->limit = limit;
    if (i == 0) run_cycles(self);
    else require(pthread_create(&self->thread, NULL, run_cycles, self) == 0, "no thread");
  }
  for (int i = 0; i < count; i++) {
    if (i > 0) pthread_join(callers[i].thread, NULL);
    done += callers[i].done;
  }
  printf("%" PRId64 " %" PRId64, done, now() - start);
}

static void libredlock_turn(int64_t hold, int64_t *got, int64_t *done) {
  redlock_lock *lock = acquire(CONTENDED, TTL_MS, WAIT_MS);
  *got = now();
  nap(hold);
  *done = now();
  release(lock);
}

/* The least that a hand-off can cost. It is no lock: one death would stall it for good. */
static void hiredis_turn(int64_t hold, int64_t *got, int64_t *done) {
  if (!callers->redis) hiredis_connect(callers);
  freeReplyObject(expect(redisCommand(callers->redis, "BLPOP baton 0"), REDIS_REPLY_ARRAY));
  *got = now();
  nap(hold);
  *done = now();
  freeReplyObject(expect(redisCommand(callers->redis, "LPUSH baton 1"), REDIS_REPLY_INTEGER));
}

static void contend(int64_t start, int64_t end, int64_t hold, int64_t pause) {
  char *text;
  size_t size;
  FILE *turns = open_memstream(&text, &size);
  nap(start - now());
  for (int64_t asked, got, done; (asked = now()) < end; nap(pause)) {
    (cycle == hiredis_cycle ? hiredis_turn : libredlock_turn)(hold, &got, &done);
    fprintf(turns, "%" PRId64 " %" PRId64 " %" PRId64 " ", asked, got, done);
  }
  fclose(turns);
  fputs(text, stdout);
  free(text);
}

/* Gives the time that each of so many acquires took. */
static void latencies(int64_t count) {
  while (count-- > 0) {
    int64_t start = now();
    redlock_lock *lock = acquire("latency", TTL_MS, 0);
    printf("%" PRId64 " ", now() - start);
    release(lock);
  }
}

/* Adds waiters, which stay in the background. With `apart`, each has a client of its own. */
static void park(const char *name, int64_t count, bool apart) {
  redlock_client *through = client;
  redlock_call *call;
  redlock_error *error;
  if (!parked) ok(redlock_events_new(&parked, &error), &error);
  while (count-- > 0) {
    if (apart) ok(redlock_client_new(url, &through, &error), &error);
    ok(redlock_acquire_start(through, name, strlen(name), WAIT_MS, -1, options, &call, &error), &error);
    ok(redlock_call_notify(call, parked, (uintptr_t)call, &error), &error);
  }
}

/* Waits until so many parked readers hold the lock. They release it at `leave`. */
static void admit(int64_t count) {
  redlock_error *error;
  require(count <= MAX_READERS, "too many readers");
  for (uint64_t call; reader_count < count;) {
    if (redlock_events_next(parked, &call) == REDLOCK_EVENT_DONE)
      ok(redlock_call_wait((redlock_call *)(uintptr_t)call, 0, &readers[reader_count++], &error), &error);
    else
      poll(&(struct pollfd){.fd = redlock_events_fd(parked), .events = POLLIN}, 1, -1);
  }
}

static void leave(void) {
  while (reader_count > 0) release(readers[--reader_count]);
}

static void waiters(void) {
  redlock_info *info = inspect(CONTENDED);
  printf("%zu", redlock_info_waiters(info));
  redlock_info_free(info);
}

/* Leaves numbered locks in Redis. */
static void fill(int64_t from, int64_t to) {
  for (char name[32]; from < to; from++) {
    snprintf(name, sizeof name, "held:%" PRId64, from);
    redlock_lock *lock = acquire(name, 3600 * 1000, 0);
    redlock_lock_detach(lock);
    redlock_lock_free(lock);
  }
}

/* Adds a waiter, with a client of its own, for one of the numbered locks. */
static void park_at(int64_t number) {
  char name[32];
  snprintf(name, sizeof name, "held:%" PRId64, number);
  park(name, 1, true);
}

/* Tries again while Redis is unavailable, as it is during a failover. */
static void give(redlock_lock *lock) {
  int64_t start = now();
  while (lock_release(lock, NULL) == REDLOCK_UNAVAILABLE) nap(1000000);
  redlock_error *error;
  ok(lock_release(lock, &error), &error);
  printf("%" PRId64 " %" PRId64, start, now());
}

int main(int argc, char **argv) {
  require(argc == 3, "usage: worker libredlock|hiredis URL");
  url = argv[2];
  cycle = strcmp(argv[1], "hiredis") == 0 ? hiredis_cycle : libredlock_cycle;
  options = redlock_options_new();
  redlock_lock *held = NULL;
  char line[256], verb[16];
  for (puts(""); fflush(stdout) == 0 && fgets(line, sizeof line, stdin); puts("")) {
    int64_t a = 0, b = 0, c = 0, d = 0;
    sscanf(line, "%15s %" SCNd64 " %" SCNd64 " %" SCNd64 " %" SCNd64, verb, &a, &b, &c, &d);
    int64_t start = now();
    /* Made on first use, so that the driver can see what it costs. */
    redlock_error *error;
    if (!client && cycle == libredlock_cycle) ok(redlock_client_new(url, &client, &error), &error);

    if (strcmp(verb, "cycles") == 0) cycles(start, a, b, c);
    else if (strcmp(verb, "contend") == 0) contend(a, b, c, d);
    else if (strcmp(verb, "latencies") == 0) latencies(a);
    else if (strcmp(verb, "share") == 0) redlock_options_shared(options);
    else if (strcmp(verb, "park") == 0) park(CONTENDED, a, b);
    else if (strcmp(verb, "park-at") == 0) park_at(a);
    else if (strcmp(verb, "admit") == 0) admit(a);
    else if (strcmp(verb, "leave") == 0) leave();
    else if (strcmp(verb, "waiters") == 0) waiters();
    else if (strcmp(verb, "fill") == 0) fill(a, b);
    else if (strcmp(verb, "give") == 0) give(held);
    else if (strcmp(verb, "take") == 0) {
      redlock_lock_free(held);
      held = acquire(CONTENDED, a / 1000000, WAIT_MS);
      printf("%" PRId64, now());
    } else require(false, "unknown command");
  }
  return 0;
}

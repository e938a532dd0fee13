<?php

declare(strict_types=1);

namespace Redlock;

/** What Client does, for applications to type against and to double. Times are seconds. */
interface ClientInterface
{
    /**
     * Takes a lock, or returns null if it is still busy after $wait.
     *
     * @param float $ttl How long the lock lasts: 0.01 seconds to 366 days.
     * @param float $wait How long to wait in the queue: 0 tries once, and INF has no limit.
     * @param bool $renew Renews the lease in the background, a third of the way through each ttl.
     * @param ?float $maxHold Renews, but for no longer than this, which must be at least the ttl.
     * @param bool $fence Gives the lock a number that rises with each holder of the name.
     * @param bool $shared Shares the lock with other shared holders, as readers do.
     * @param ?int $limit Shares the lock among at most this many holders: a semaphore.
     * @param ?string $token Stores this token instead of a random one. Exclusive holds only.
     * @param ?string $owner Lets this owner re-enter, within one request and coroutine; the last release frees it.
     * @param array<string|int> $also More names. The acquire takes all of its names or none.
     * @param ?string $label Up to 256 bytes that inspection and events show.
     * @param ?float $atLeast Keeps the name taken for this long from the acquire, through a release or a crash.
     * @param ?int $permits Takes this many of a semaphore's permits, all or none.
     * @param bool $flexibleLimit Lets $limit differ from that of the present holders.
     * @throws UnavailableException|InvalidException
     * @throws LostException If $owner re-enters a lock that it has lost.
     */
    public function acquire(
        string $name,
        float $ttl,
        float $wait = 0.0,
        bool $renew = false,
        ?float $maxHold = null,
        bool $fence = false,
        bool $shared = false,
        ?int $limit = null,
        #[\SensitiveParameter] ?string $token = null,
        ?string $owner = null,
        array $also = [],
        ?string $label = null,
        ?float $atLeast = null,
        ?int $permits = null,
        bool $flexibleLimit = false,
    ): ?LockInterface;

    /**
     * Runs $work under a lock, releases it unless $work detached it, and returns what $work returned.
     * The other arguments are those of acquire().
     *
     * @template T
     * @param callable(LockInterface): T $work
     * @param array<string|int> $also
     * @return T
     * @throws BusyException|UnavailableException|InvalidException Then $work has not run.
     * @throws LostException If the lock was lost before $work ended.
     */
    public function synchronized(
        string $name,
        callable $work,
        float $ttl,
        float $wait = 0.0,
        bool $renew = false,
        ?float $maxHold = null,
        bool $fence = false,
        bool $shared = false,
        ?int $limit = null,
        #[\SensitiveParameter] ?string $token = null,
        ?string $owner = null,
        array $also = [],
        ?string $label = null,
        ?float $atLeast = null,
        ?int $permits = null,
        bool $flexibleLimit = false,
    ): mixed;

    /**
     * Takes over the lock that $token holds, as from another process that detached it.
     * The Lock has this one name, and no fence.
     *
     * @throws LostException If the token does not hold the name.
     * @throws UnavailableException|InvalidException
     */
    public function adopt(
        string $name,
        #[\SensitiveParameter] string $token,
        bool $renew = false,
        ?float $maxHold = null,
    ): LockInterface;

    /**
     * Says who holds a name, for how long, and how many wait for it.
     *
     * @throws UnavailableException|InvalidException
     */
    public function inspect(string $name): Info;

    /**
     * Streams the held locks whose names start with $prefix, in no order and now and then twice.
     *
     * @param bool $foreign Adds every string with a ttl, which may be another library's lock.
     * @return \Generator<int, Info>
     * @throws UnavailableException|InvalidException
     */
    public function list(string $prefix = '', bool $foreign = false): \Generator;

    /**
     * Frees a lock whoever holds it, wakes the next waiter, and says whether it was held.
     *
     * @param bool $foreign Allows deleting a key that is not recognisably a lock.
     * @param ?Holder $holder Frees only what this process has, and nothing if it has nothing.
     * @throws UnavailableException|InvalidException
     */
    public function forceRelease(string $name, bool $foreign = false, ?Holder $holder = null): bool;

    /** Totals for this URL and process, or thread on a threaded server, across requests. */
    public function counters(): Counters;
}

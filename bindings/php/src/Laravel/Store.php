<?php

declare(strict_types=1);

namespace Redlock\Laravel;

use Illuminate\Cache\RedisStore;
use Redlock\Client;
use Redlock\Internal\Millis;
use Redlock\Internal\Url;
use RuntimeException;

/**
 * Laravel's Redis cache, with our locks. It needs the library only once a lock is used.
 *
 * @internal
 */
final class Store extends RedisStore
{
    /** The names of WithoutOverlapping, which end with their job. */
    private const ENDS_WITH_THE_JOB = 'laravel-queue-overlap:';
    /** Those of ShouldBeUnique, which are taken when a job is dispatched. */
    private const OUTLIVES_THE_JOB = 'laravel_unique_job:';

    /** @var array<string, LockConnection> By the name of the Redis connection. */
    private array $followed = [];

    public function __construct(RedisStore $stock, public readonly StoreOptions $options)
    {
        // Each release of Laravel gives its store other settings.
        foreach (get_object_vars($stock) as $name => $value) {
            if (property_exists(RedisStore::class, (string) $name)) {
                $this->{(string) $name} = $value;
            }
        }
    }

    /**
     * @param string|int|\Stringable $name
     * @param int|float|numeric-string|null $seconds
     * @param string|int|\Stringable|null $owner
     */
    public function lock($name, $seconds = 0, #[\SensitiveParameter] $owner = null): Lock
    {
        $name = (string) $name;
        $scoped = $owner === null && (str_starts_with($name, self::ENDS_WITH_THE_JOB)
            || ($this->options->releaseForgotten && !str_starts_with($name, self::OUTLIVES_THE_JOB)));
        $ttl = Millis::seconds('ttl', $seconds);
        $owner = $owner === null ? null : (string) $owner;
        return new Lock($this->followed(), $this->options, $this->prefix . $name, $ttl, $owner, $scoped);
    }

    /** From Laravel 13, which empties the lock connection's database. */
    public function flushLocks(): bool
    {
        if ($this->options->url !== null) {
            throw new RuntimeException(
                "Redlock does not empty the database of a `lock_url`, which may hold other data; free each lock"
                    . " with Cache::lock(\$name)->forceRelease(), or with the `redlock` command",
            );
        }
        // @mago-expect analysis:non-existent-method
        return (bool) parent::flushLocks();
    }

    /** A client whose names are those of lock(), with the prefixes that apply now. */
    public function client(): Client
    {
        $place = $this->followed()->place();
        return new Client(Url::prefixed($place->client->url(), $place->prefix . $this->prefix));
    }

    private function followed(): LockConnection
    {
        /** @var array<string|\BackedEnum|null> $names */
        $names = [$this->lockConnection, $this->connection];
        $name = $names[0] ?? $names[1];
        $name = (string) ($name instanceof \BackedEnum ? $name->value : $name) ?: 'default';
        return $this->followed[$name] ??= new LockConnection($this->redis, $name, $this->options);
    }
}

<?php

declare(strict_types=1);

namespace Redlock\Laravel;

use Illuminate\Console\Application as Artisan;
use Illuminate\Console\Scheduling\CacheEventMutex;
use Illuminate\Console\Scheduling\Event;
use Illuminate\Contracts\Cache\Factory;
use Illuminate\Contracts\Container\Container;
use InvalidArgumentException;
use Redlock\Client;
use Redlock\Internal\RenewedTtl;
use Redlock\Kind;
use Redlock\Lock as Held;
use Redlock\LostException;
use Redlock\UnavailableException;

/**
 * The scheduler's `withoutOverlapping`. With the store's `renew_scheduled` its lock is short, and is renewed
 * by the processes that run the task. Without it this is Laravel's own mutex.
 *
 * The scheduler does not wait for a task in the background, so it takes that lock for the whole expiry. An
 * artisan command then finds it in its environment, and shortens it. If that fails, the lock is only too long.
 *
 * @internal
 */
final class ScheduleMutex extends CacheEventMutex
{
    public const VARIABLE = 'REDLOCK_SCHEDULED_LOCK';

    /** @var array<string, Held> Those of the tasks that run in the foreground, by name. */
    private array $running = [];

    public function create(Event $event): bool
    {
        self::withdraw();
        $store = $this->renewingStore();
        if ($store === null) {
            return parent::create($event);
        }
        [$name, $expiry] = [$event->mutexName(), (float) $event->expiresAt * 60];
        if ($event->runInBackground) {
            $long = $store->lock($name, $expiry);
            $lock = $long->acquire() ? $long->held() : null;
        } else {
            $client = $store->client();
            [$ttl, $maxHold] = self::lease($store, $client, $expiry);
            $lock = $client->acquire($name, $ttl, maxHold: $maxHold);
            if ($lock !== null) {
                $this->running[$name] = $lock;
            }
        }
        // A script may run several commands, so only one that is the whole task can stand for it.
        /** @var ?string $command A closure has none. */
        $command = $event->command;
        if ($lock !== null && str_starts_with((string) $command, Artisan::formatCommandString(''))) {
            $_ENV[self::VARIABLE] = http_build_query([$this->store, $name, $lock->token(), $expiry], '', '&');
        }
        return $lock !== null;
    }

    /** Laravel's way is to take the lock for a moment, with the whole expiry. */
    public function exists(Event $event): bool
    {
        $store = $this->renewingStore();
        return $store === null
            ? parent::exists($event)
            : $store->client()->inspect($event->mutexName())->kind !== Kind::Free;
    }

    /** @throws LostException If the task outlasted its renewal. */
    public function forget(Event $event): void
    {
        $name = $event->mutexName();
        $lock = $this->running[$name] ?? null;
        unset($this->running[$name]);
        $lock === null ? parent::forget($event) : $lock->release();
    }

    /** Keeps the lock that create() left in the environment from the processes that are started next. */
    public static function withdraw(): void
    {
        unset($_ENV[self::VARIABLE], $_SERVER[self::VARIABLE]);
        putenv(self::VARIABLE);
    }

    /** Renews the lock that create() left in this process's environment, until the process ends. */
    public static function join(Container $app): void
    {
        $inherited = (string) getenv(self::VARIABLE);
        self::withdraw();
        $fields = [];
        parse_str($inherited, $fields);
        /** @var array{0?: string, 1: string, 2: string, 3: numeric-string} $fields */
        $storeName = $fields[0] ?? null;
        /** @var Factory $cache */
        $cache = $app->make('cache');
        $store = $cache->store($storeName)->getStore();
        if (!$store instanceof Store) {
            return;
        }
        try {
            $client = $store->client();
            [$ttl, $maxHold] = self::lease($store, $client, (float) $fields[3]);
            $client->visit($fields[1], $fields[2], maxHold: $maxHold)->extend($ttl);
        } catch (LostException | UnavailableException) {
            // The command runs, as it would under Laravel's lock, which it never looks at.
        }
    }

    /** @return array{float, float} The ttl, and the max hold after which Laravel's lock would have expired. */
    private static function lease(Store $store, Client $client, float $expiry): array
    {
        $maxHold = $expiry > 0 ? $expiry : INF;
        $ttl = $store->options->renewedTtl ?? RenewedTtl::of($client, StoreOptions::USUAL_TTL);
        return [min($ttl, $maxHold), $maxHold];
    }

    private function renewingStore(): ?Store
    {
        $store = $this->cache->store($this->store)->getStore();
        if (!$store instanceof Store || !$store->options->renewScheduled) {
            return null;
        }
        if (!method_exists(CacheEventMutex::class, 'shouldUseLocks')) {
            throw new InvalidArgumentException(
                "This Laravel's scheduler takes no lock; remove the cache store's `renew_scheduled`, or upgrade",
            );
        }
        return $store;
    }
}

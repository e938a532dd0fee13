<?php

declare(strict_types=1);

namespace Redlock\Internal;

use Redlock\Client;

use function count;
use function strlen;

/**
 * The C objects of this request, and their clean-up at its end.
 *
 * PHP skips destructors after a fatal error, and shutdown functions after one
 * that exits, but it always closes streams. So this class is also a stream
 * wrapper, and keeps one stream of its own open.
 *
 * @internal
 */
final class Request
{
    private const PROTOCOL = 'redlock-request';
    private const FIRST_SWEEP = 16;
    private const SPARE_CLIENTS = 8;
    /** Enough for a new page of PHP's call stack, and the clean-up's own needs. */
    private const RESERVE_BYTES = 384 * 1024;

    /** @var array<int, Handle> By serial. */
    public static array $handles = [];
    public static ?Observer $observer = null;
    /** @var array<string, ClientHandle> By URL. */
    private static array $clients = [];
    /** @var list<resource|false> */
    private static array $streams = [];
    /** @var resource|false|null A temporary file, which PHP deletes when the request ends. */
    private static mixed $marker = null;
    private static int $nextSweep = self::FIRST_SWEEP;

    /** @var resource|null PHP sets this on a stream wrapper. */
    public mixed $context = null;

    /** @param array{string} $url In an array, which the text of a stack trace does not spell out. */
    public static function client(#[\SensitiveParameter] array $url, Client $user): ClientHandle
    {
        $client = self::$clients[$url[0]] ?? null;
        if ($client !== null) {
            $client->users[$user] = true;
            return $client;
        }
        if (count(self::$clients) >= self::SPARE_CLIENTS) {
            self::freeUnusedClients();
        }
        if (self::$streams === []) {
            self::watch();
        }
        Loops::loadParents();
        $client = new ClientHandle($user);
        try {
            $client->call('redlock_client_per_thread', [$client->cell], first: $url);
            // Loading a class or the library may have let another coroutine get here first.
            if (isset(self::$clients[$url[0]])) {
                $client->free();
                return self::client($url, $user);
            }
            self::$observer?->watch($client);
        } catch (\Throwable $failure) {
            self::$observer?->forget($client);
            $client->free();
            throw $failure;
        }
        return self::$clients[$url[0]] = $client;
    }

    public static function observe(?Observer $observer): void
    {
        $before = self::$observer;
        $before?->deliver();
        self::$observer = $observer;
        foreach (self::$clients as $client) {
            $before?->forget($client);
            $observer?->watch($client);
        }
    }

    /** A release in the background may yet find that its lock was gone. */
    public static function tellObserverAll(): void
    {
        if (self::$observer !== null) {
            foreach (self::$clients as $client) {
                $client->ask('redlock_client_flush');
            }
            self::$observer->deliver();
        }
    }

    public static function urlOf(ClientHandle $client): string
    {
        return (string) array_search($client, self::$clients, true);
    }

    /** Makes room for a lock, and now and then sweeps, at a constant cost per lock. */
    public static function newLock(): LockHandle
    {
        if (count(self::$handles) >= self::$nextSweep) {
            self::sweep();
        }
        $lock = new LockHandle();
        if (Coroutine::$anyScope) {
            Coroutine::addToScopes($lock);
        }
        return $lock;
    }

    /**
     * After the memory limit is hit during shutdown, PHP runs no more PHP code, not
     * even stream_close(). A worker would then renew the lock for the rest of its life.
     */
    public static function limitRenewal(LockHandle $lock): void
    {
        // There the process ends with the request, and a forked child would delete the file.
        if (PHP_SAPI === 'cli') {
            return;
        }
        $marker = self::$marker ??= @tmpfile();
        if ($marker !== false) {
            $path = stream_get_meta_data($marker)['uri'];
            $lock->call('redlock_lock_renew_while', [$path, strlen($path)]);
        }
    }

    public static function sweep(): void
    {
        foreach (self::$handles as $handle) {
            if ($handle->isSpent()) {
                $handle->free();
            }
        }
        self::$nextSweep = self::FIRST_SWEEP + 2 * count(self::$handles);
    }

    public static function releaseAll(): void
    {
        self::release(self::$handles);
        self::sweep();
    }

    /** @param array<Handle> $handles */
    public static function release(array $handles): void
    {
        self::settle($handles, Loops::current());
        self::$observer?->deliver();
    }

    /** @param array<Handle> $handles */
    private static function settle(array $handles, ?Dispatcher $dispatcher): void
    {
        $locks = [];
        foreach ($handles as $handle) {
            if ($handle instanceof LockHandle && $handle->given) {
                $locks[] = $handle;
            }
        }
        // At the end of a request it is too late to load a class.
        if ($locks !== []) {
            LockHandle::settle($locks, $dispatcher);
        }
    }

    /** The library closes only idle clients that have no handle, and a worker's request never ends. */
    private static function freeUnusedClients(): void
    {
        foreach (self::$clients as $url => $client) {
            if (count($client->users) === 0) {
                unset(self::$clients[$url]);
                self::$observer?->forget($client);
                $client->free();
            }
        }
    }

    private static function watch(): void
    {
        $wrappers = stream_get_wrappers();
        if (!in_array(self::PROTOCOL, $wrappers, true)) {
            stream_wrapper_register(self::PROTOCOL, self::class);
        }
        $watcher = fopen(self::PROTOCOL . '://', 'r');
        // After the memory limit, the clean-up needs memory before any PHP code can free some.
        // Streams close newest first, so this one gives back its read buffer just in time.
        // Nothing is written there, so the system never has to provide the pages.
        $reserve = fopen('php://memory', 'r');
        if ($reserve !== false) {
            stream_set_chunk_size($reserve, self::RESERVE_BYTES);
            fgets($reserve);
        }
        self::$streams = [$watcher, $reserve];
    }

    public function stream_open(): bool
    {
        return true;
    }

    /** Clients go last, and wait for what their calls left to clean up. */
    public function stream_close(): void
    {
        self::$observer = null;
        self::settle(self::$handles, null);
        foreach (self::$handles as $handle) {
            if (!$handle instanceof ClientHandle) {
                $handle->free();
            }
        }
        while (($handle = array_pop(self::$handles)) !== null) {
            $handle->free();
        }
        self::$clients = self::$streams = [];
    }
}

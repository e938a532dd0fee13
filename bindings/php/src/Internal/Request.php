<?php

declare(strict_types=1);

namespace Redlock\Internal;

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
    /** Enough for a new page of PHP's call stack, and the clean-up's own needs. */
    private const RESERVE_BYTES = 384 * 1024;

    /** @var array<int, Handle> Oldest first, by object id. */
    public static array $handles = [];
    /** @var array<string, Handle> By URL. */
    private static array $clients = [];
    /** @var list<resource|false> */
    private static array $streams = [];
    /** @var resource|false|null A temporary file, which PHP deletes when the request ends. */
    private static mixed $marker = null;
    private static int $nextSweep = self::FIRST_SWEEP;

    /** @var resource|null PHP sets this on a stream wrapper. */
    public mixed $context = null;

    /** @param array{string} $url In an array, which the text of a stack trace does not spell out. */
    public static function client(#[\SensitiveParameter] array $url): Handle
    {
        if (isset(self::$clients[$url[0]])) {
            return self::$clients[$url[0]];
        }
        if (self::$streams === []) {
            self::watch();
        }
        $client = new Handle('redlock_client_free');
        try {
            Handle::invoke('redlock_client_persistent', $url, [$client->cell]);
        } catch (\Throwable $failure) {
            $client->free();
            throw $failure;
        }
        return self::$clients[$url[0]] = $client;
    }

    /** Makes room for a lock, and now and then sweeps, at a constant cost per lock. */
    public static function newLock(): LockHandle
    {
        if (count(self::$handles) >= self::$nextSweep) {
            self::sweep();
        }
        return new LockHandle();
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
            if ($handle instanceof LockHandle && $handle->isSpent()) {
                $handle->free();
            }
        }
        self::$nextSweep = self::FIRST_SWEEP + 2 * count(self::$handles);
    }

    public static function releaseAll(): void
    {
        foreach (self::$handles as $handle) {
            if ($handle instanceof LockHandle && $handle->lock !== null) {
                $handle->settle();
            }
        }
        self::sweep();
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

    /** Newest first, so that a client goes last and waits for what its calls left to clean up. */
    public function stream_close(): void
    {
        while (($handle = array_pop(self::$handles)) !== null) {
            if ($handle instanceof LockHandle && $handle->detachAtEnd) {
                $handle->detach();
            }
            $handle->free();
        }
        self::$clients = self::$streams = [];
    }
}

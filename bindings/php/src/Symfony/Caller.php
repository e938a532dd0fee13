<?php

declare(strict_types=1);

namespace Redlock\Symfony;

use Symfony\Component\Lock\Key;
use Symfony\Component\Lock\Lock;

/**
 * Symfony's Lock has a store take a key first, and tells it the ttl in a second call. But the first
 * already needs it: `restart_guard` may allow that ttl and refuse the store's own, and only a lock of up
 * to a minute is handed straight to a waiter. Knowing it also saves the second request.
 *
 * @internal
 */
final class Caller
{
    /** Enough to see past CombinedStore and a decorator or two. */
    private const FRAMES = 8;
    /** How PHP spells the Lock's private properties. */
    private const KEY = "\0" . Lock::class . "\0key";
    private const TTL = "\0" . Lock::class . "\0ttl";

    /** The ttl of the Lock that is acquiring $key, or null if it has none or the store was called directly. */
    public static function ttl(Key $key): ?float
    {
        $frames = debug_backtrace(\DEBUG_BACKTRACE_PROVIDE_OBJECT | \DEBUG_BACKTRACE_IGNORE_ARGS, self::FRAMES);
        foreach ($frames as $frame) {
            $caller = $frame['object'] ?? null;
            if ($caller instanceof Lock) {
                $fields = get_mangled_object_vars($caller);
                $ttl = ($fields[self::KEY] ?? null) === $key ? $fields[self::TTL] ?? null : null;
                return is_float($ttl) && $ttl !== 0.0 ? $ttl : null;
            }
        }
        return null;
    }
}

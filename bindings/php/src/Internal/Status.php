<?php

declare(strict_types=1);

namespace Redlock\Internal;

use Redlock\BusyException;
use Redlock\InternalException;
use Redlock\InvalidException;
use Redlock\LostException;
use Redlock\RedlockException;
use Redlock\UnavailableException;

/**
 * The numbers of redlock_status, which never change.
 *
 * @internal
 */
final class Status
{
    public const OK = 0;
    public const BUSY = 1;
    public const LOST = 2;
    public const UNAVAILABLE = 3;
    public const INVALID = 4;
    public const PENDING = 6;

    public static function exception(int $status, string $message): RedlockException
    {
        return match ($status) {
            self::BUSY => new BusyException($message),
            self::LOST => new LostException($message),
            self::UNAVAILABLE => new UnavailableException($message),
            self::INVALID => new InvalidException($message),
            default => new InternalException($message),
        };
    }
}

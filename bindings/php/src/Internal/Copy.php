<?php

declare(strict_types=1);

namespace Redlock\Internal;

use Redlock\Event;
use Redlock\EventKind;
use Redlock\Holder;
use Redlock\HolderState;
use Redlock\Info;
use Redlock\Key;
use Redlock\Kind;
use Redlock\Waiter;

/**
 * Makes PHP's values from the library's read-only objects.
 *
 * @internal
 */
final class Copy
{
    public static function info(Handle $info): Info
    {
        $holders = $queue = [];
        for ($index = 0; $index < (int) $info->ask('redlock_info_holders'); $index++) {
            $holders[] = new Holder(
                (string) $info->ask('redlock_info_holder_host', [$index]),
                (int) $info->ask('redlock_info_holder_pid', [$index]),
                (int) $info->ask('redlock_info_holder_ttl_ms', [$index]) / 1000.0,
                self::unlessEmpty(Library::bytes('redlock_info_holder_label', $info->cell, $index)),
                self::seconds((int) $info->ask('redlock_info_holder_held_ms', [$index])),
                (int) $info->ask('redlock_info_holder_permits', [$index]),
                self::state((int) $info->ask('redlock_info_holder_state', [$index])),
            );
        }
        for ($index = 0; $index < (int) $info->ask('redlock_info_queue'); $index++) {
            $queue[] = new Waiter(
                (string) $info->ask('redlock_info_waiter_host', [$index]),
                (int) $info->ask('redlock_info_waiter_pid', [$index]),
                self::unlessEmpty(Library::bytes('redlock_info_waiter_label', $info->cell, $index)),
                self::kind((int) $info->ask('redlock_info_waiter_mode', [$index])),
                self::seconds((int) $info->ask('redlock_info_waiter_waited_ms', [$index])),
            );
        }
        $limit = (int) $info->ask('redlock_info_limit');
        $limit = $limit === 0 ? null : $limit;
        return new Info(
            Library::bytes('redlock_info_name', $info->cell),
            self::kind((int) $info->ask('redlock_info_kind')),
            self::seconds((int) $info->ask('redlock_info_ttl_ms')),
            $limit,
            (int) $info->ask('redlock_info_waiters'),
            $holders,
            $queue,
            (int) $info->ask('redlock_info_permits'),
        );
    }

    /** Null for a kind that a later library has added. */
    public static function event(Handle $report): ?Event
    {
        $ffi = Library::ffi();
        $kind = match ((int) $report->ask('redlock_report_what')) {
            $ffi->REDLOCK_REPORT_ACQUIRED => EventKind::Acquired,
            $ffi->REDLOCK_REPORT_BUSY => EventKind::Busy,
            $ffi->REDLOCK_REPORT_RELEASED => EventKind::Released,
            $ffi->REDLOCK_REPORT_LOST => EventKind::Lost,
            $ffi->REDLOCK_REPORT_AWAY => EventKind::Away,
            $ffi->REDLOCK_REPORT_BACK => EventKind::Back,
            default => null,
        };
        return $kind === null ? null : new Event(
            $kind,
            self::unlessEmpty(Library::bytes('redlock_report_name', $report->cell)),
            self::unlessEmpty(Library::bytes('redlock_report_label', $report->cell)),
            (int) $report->ask('redlock_report_duration_us') / 1e6,
            self::unlessEmpty((string) $report->ask('redlock_report_reason')),
            (int) $report->ask('redlock_report_missed'),
        );
    }

    /** @return list<Key> */
    public static function keys(Handle $lock): array
    {
        $keys = [];
        for ($index = 0; $index < (int) $lock->ask('redlock_lock_keys'); $index++) {
            $fence = (int) $lock->ask('redlock_lock_key_fence', [$index]);
            $fence = $fence === 0 ? null : $fence;
            $keys[] = new Key(Library::bytes('redlock_lock_key', $lock->cell, $index), $fence);
        }
        return $keys;
    }

    public static function kind(int $kind): Kind
    {
        $ffi = Library::ffi();
        return match ($kind) {
            $ffi->REDLOCK_KIND_FREE => Kind::Free,
            $ffi->REDLOCK_KIND_EXCLUSIVE => Kind::Exclusive,
            $ffi->REDLOCK_KIND_SHARED => Kind::Shared,
            default => Kind::Foreign,
        };
    }

    private static function state(int $state): HolderState
    {
        $ffi = Library::ffi();
        return match ($state) {
            $ffi->REDLOCK_HOLDER_RESERVED => HolderState::Reserved,
            $ffi->REDLOCK_HOLDER_UNATTENDED => HolderState::Unattended,
            $ffi->REDLOCK_HOLDER_AT_LEAST => HolderState::AtLeast,
            default => HolderState::Holding,
        };
    }

    private static function seconds(int $millis): ?float
    {
        return $millis < 0 ? null : $millis / 1000.0;
    }

    private static function unlessEmpty(string $text): ?string
    {
        return $text === '' ? null : $text;
    }
}

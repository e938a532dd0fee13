<?php

/** Prints the constants of redlock.h as a PHP class, and what the binding uses of Swoole and Revolt, for the type checker. */

declare(strict_types=1);

$header = (string) file_get_contents(__DIR__ . '/redlock.h');

echo <<<'PHP'
    <?php
    namespace Redlock\Internal;
    /** @implements \ArrayAccess<int, ?\FFI\CData> */
    abstract class Cell extends \FFI\CData implements \ArrayAccess {}
    abstract class Abi extends \FFI {
    public static function new(\FFI\CType|string $type): \FFI\CData {}
    public static function type(string $type): \FFI\CType {}

    PHP;
preg_match_all('/^ +(REDLOCK_\w+) =/m', $header, $constants);
foreach ($constants[1] as $name) {
    echo "public int \$$name;\n";
}
echo <<<'PHP'
    }
    namespace Swoole;
    final class Coroutine {
    public static function getCid(): int {}
    public static function getContext(): ?object {}
    public static function yield(): bool {}
    public static function resume(int $cid): bool {}
    }
    final class Event {
    public static function add(int $fd, callable $onReadable): int|false {}
    public static function del(int $fd): bool {}
    }
    namespace Revolt;
    final class EventLoop {
    public static function getDriver(): EventLoop\Driver {}
    public static function getSuspension(): EventLoop\Suspension {}
    public static function onReadable(mixed $stream, \Closure $callback): string {}
    public static function repeat(float $interval, \Closure $callback): string {}
    public static function cancel(string $id): void {}
    }
    namespace Revolt\EventLoop;
    interface Driver { public function isRunning(): bool; }
    interface Suspension { public function suspend(): mixed; public function resume(): void; }
    /** @template T */
    final class FiberLocal {
    /** @param \Closure(): T $initializer */
    public function __construct(\Closure $initializer) {}
    /** @return T */
    public function get(): mixed {}
    }

    PHP;

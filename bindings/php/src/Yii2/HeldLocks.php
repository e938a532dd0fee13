<?php

declare(strict_types=1);

namespace Redlock\Yii2;

use Redlock\Internal\Coroutine;
use Redlock\Lock;
use WeakReference;

/**
 * The locks of a mutex, by name. Coroutines share the component, so a lock belongs to the one that
 * took it, while that runs. One that the main program took, or whose taker has ended, is anybody's.
 *
 * @internal
 */
final class HeldLocks
{
    /** @var array<string, array<int, array{Lock, ?WeakReference<Coroutine>}>> By serialized name, then by taker. */
    private array $locks = [];
    private int $nextSweep = 0;

    public function add(mixed $name, Lock $lock): void
    {
        [$key, $taker] = [serialize($name), Coroutine::serving()];
        $sweeps = count($this->locks) > $this->nextSweep;
        foreach ($sweeps ? array_keys($this->locks) : [$key] as $other) {
            $this->dropLost($other, $taker);
        }
        $this->nextSweep = $sweeps ? 2 * count($this->locks) : $this->nextSweep;
        $this->locks[$key][$taker->id] = [$lock, $taker->isMain() ? null : WeakReference::create($taker)];
    }

    /** The caller's lock, which may have been lost. */
    public function find(mixed $name): ?Lock
    {
        $takings = $this->locks[serialize($name)] ?? [];
        $found = $takings[Coroutine::serving()->id][0] ?? null;
        foreach ($takings as [$lock, $taker]) {
            $found ??= $taker?->get() === null ? $lock : null;
        }
        return $found;
    }

    public function remove(mixed $name, Lock $lock): void
    {
        $key = serialize($name);
        foreach ($this->locks[$key] ?? [] as $id => [$other]) {
            if ($other === $lock) {
                $this->drop($key, $id);
            }
        }
    }

    /** Another coroutine's stays, or its release could find its successor's lock. */
    private function dropLost(string $key, Coroutine $caller): void
    {
        foreach ($this->locks[$key] ?? [] as $id => [$lock, $taker]) {
            if (($taker?->get() ?? $caller) === $caller && !$lock->isHeld()) {
                $this->drop($key, $id);
            }
        }
    }

    private function drop(string $key, int $taker): void
    {
        unset($this->locks[$key][$taker]);
        if ($this->locks[$key] === []) {
            unset($this->locks[$key]);
        }
    }
}

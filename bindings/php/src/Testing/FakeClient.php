<?php

declare(strict_types=1);

namespace Redlock\Testing;

use Redlock\BusyException;
use Redlock\ClientInterface;
use Redlock\Counters;
use Redlock\Holder;
use Redlock\Info;
use Redlock\Kind;
use Redlock\LostException;

/**
 * A client for an application's tests, which needs neither Redis nor FFI. Its locks exclude each other
 * as real ones do. No time passes for them: none expires, and a wait for a busy one ends at once.
 */
final class FakeClient implements ClientInterface
{
    private readonly FakeHolds $holds;
    /** @var array<string, true> Names whose next lock is lost. */
    private array $doomed = [];
    /** @var list<string> */
    private array $acquired = [];
    private int $granted = 0;
    private int $busy = 0;
    private int $lost = 0;

    public function __construct()
    {
        $this->holds = new FakeHolds();
    }

    /** Has another process hold the name, until forceRelease(). Whoever held it here loses it. */
    public function makeBusy(string $name): void
    {
        $this->forceRelease($name);
        $this->holds->add(new FakeHold([$name], 366 * 86400.0, isOthers: true));
    }

    /** Loses the name's locks, or if none is held, its next lock as soon as that is acquired. */
    public function lose(string $name): void
    {
        if (!$this->forceRelease($name)) {
            $this->doomed[$name] = true;
        }
    }

    /** @return list<string> Every name that was acquired, in order, with repeats. */
    public function acquired(): array
    {
        return $this->acquired;
    }

    /** @return list<string> The names that are still held, less those of makeBusy(). */
    public function held(): array
    {
        return $this->holds->names(withOthers: false);
    }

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
    ): ?FakeLock {
        $names = [...array_unique([$name, ...array_map(strval(...), array_values($also))])];
        $hold = new FakeHold($names, $ttl, $shared || $limit !== null, $limit, $token, $owner, $label);
        $hold->permits = $permits ?? 1;
        if (!$this->holds->admits($hold)) {
            $this->busy++;
            return null;
        }
        $hold->fence = $fence ? $this->holds->fenceFor($hold) : null;
        $this->holds->add($hold);
        $this->granted++;
        foreach ($names as $each) {
            $this->acquired[] = $each;
            if (isset($this->doomed[$each])) {
                unset($this->doomed[$each]);
                $this->forceRelease($each);
            }
        }
        return new FakeLock($this->holds, $hold);
    }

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
    ): mixed {
        $choices = [$fence, $shared, $limit, $token, $owner, $also, $label, $atLeast, $permits, $flexibleLimit];
        $lock = $this->acquire($name, $ttl, $wait, $renew, $maxHold, ...$choices)
            ?? throw new BusyException("lock \"$name\" is busy");
        try {
            $result = $work($lock);
        } catch (\Throwable $failure) {
            if ($lock->isHeld()) {
                $lock->releaseUnlessDetached();
            }
            throw $failure;
        }
        $lock->releaseUnlessDetached();
        return $result;
    }

    public function adopt(
        string $name,
        #[\SensitiveParameter] string $token,
        bool $renew = false,
        ?float $maxHold = null,
    ): FakeLock {
        foreach ($this->holds->of($name) as $hold) {
            if ($hold->token === $token) {
                return new FakeLock($this->holds, $hold, adoptedName: $name);
            }
        }
        throw new LostException("lock \"$name\" is lost: that token does not hold it");
    }

    public function inspect(string $name): Info
    {
        $holds = $this->holds->of($name);
        if ($holds === []) {
            return new Info($name, Kind::Free);
        }
        [$holders, $ttl, $permits] = [[], 0.0, 0];
        foreach ($holds as $hold) {
            $holders[] = new Holder('fake', $hold->isOthers ? 2 : 1, $hold->ttl, $hold->label);
            [$ttl, $permits] = [max($ttl, $hold->ttl), $permits + ($hold->shared ? $hold->permits : 0)];
        }
        $kind = $holds[0]->shared ? Kind::Shared : Kind::Exclusive;
        return new Info($name, $kind, $ttl, $holds[0]->limit, holders: $holders, permits: $permits);
    }

    public function list(string $prefix = '', bool $foreign = false): \Generator
    {
        foreach ($this->holds->names(withOthers: true) as $name) {
            if (str_starts_with($name, $prefix)) {
                yield $this->inspect($name);
            }
        }
    }

    public function forceRelease(string $name, bool $foreign = false, ?Holder $holder = null): bool
    {
        $wasHeld = false;
        foreach ($this->holds->of($name) as $hold) {
            if ($holder === null || $holder->pid === ($hold->isOthers ? 2 : 1)) {
                $this->holds->remove($hold);
                $this->lost += $hold->isOthers ? 0 : 1;
                $wasHeld = true;
            }
        }
        return $wasHeld;
    }

    public function counters(): Counters
    {
        return new Counters($this->granted, $this->busy, $this->lost, 0, 0, 0.0);
    }
}

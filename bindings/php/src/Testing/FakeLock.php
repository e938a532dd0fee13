<?php

declare(strict_types=1);

namespace Redlock\Testing;

use Redlock\Key;
use Redlock\KeyedLockInterface;
use Redlock\Kind;
use Redlock\LostException;

/** A lock of a FakeClient. Its keys are its names, and it works with a FenceTable. */
final class FakeLock implements KeyedLockInterface
{
    private bool $released = false;
    private bool $detached = false;

    /** @internal */
    public function __construct(
        private readonly FakeHolds $holds,
        private readonly FakeHold $hold,
        private readonly ?string $adoptedName = null,
    ) {
    }

    public function name(): string
    {
        return $this->adoptedName ?? $this->hold->names[0];
    }

    public function token(): string
    {
        return $this->hold->token;
    }

    public function fence(): ?int
    {
        return $this->adoptedName === null ? $this->hold->fence : null;
    }

    public function keys(): array
    {
        $names = $this->adoptedName === null ? $this->hold->names : [$this->adoptedName];
        sort($names, SORT_STRING);
        return array_map(fn (string $name): Key => new Key($name, $this->fence()), $names);
    }

    public function kind(): Kind
    {
        return $this->hold->shared ? Kind::Shared : Kind::Exclusive;
    }

    public function remaining(): float
    {
        return $this->isHeld() ? $this->hold->ttl : 0.0;
    }

    public function isHeld(): bool
    {
        return $this->holds->has($this->hold);
    }

    public function assertHeld(): void
    {
        if (!$this->isHeld()) {
            $why = $this->released ? 'it was released' : 'the test took it away';
            throw new LostException("lock \"{$this->name()}\" is lost: $why");
        }
    }

    public function check(): void
    {
        $this->assertHeld();
    }

    public function extend(float $ttl): void
    {
        $this->assertHeld();
        $this->hold->last($ttl);
    }

    public function release(): void
    {
        if (!$this->released) {
            $this->assertHeld();
            $this->holds->remove($this->hold);
            $this->released = true;
        }
    }

    public function upgrade(float $wait = 0.0): bool
    {
        $this->assertHeld();
        if ($this->hold->shared && $this->holds->of($this->name()) === [$this->hold]) {
            $this->hold->fence = $this->hold->fence === null ? null : $this->holds->fenceFor($this->hold);
            $this->hold->shared = false;
        }
        return !$this->hold->shared;
    }

    public function downgrade(): void
    {
        $this->assertHeld();
        $this->hold->shared = true;
    }

    public function detach(): void
    {
        $this->detached = true;
    }

    /** @internal */
    public function releaseUnlessDetached(): void
    {
        if (!$this->detached) {
            $this->release();
        }
    }
}

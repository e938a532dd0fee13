<?php

declare(strict_types=1);

namespace Redlock\Testing;

/**
 * Who holds which of a FakeClient's names.
 *
 * @internal
 */
final class FakeHolds
{
    private static int $lastFence = 0;

    /** @var array<int, FakeHold> */
    private array $holds = [];

    public function add(FakeHold $hold): void
    {
        $this->holds[spl_object_id($hold)] = $hold;
    }

    public function remove(FakeHold $hold): void
    {
        unset($this->holds[spl_object_id($hold)]);
    }

    public function has(FakeHold $hold): bool
    {
        return isset($this->holds[spl_object_id($hold)]);
    }

    /** @return list<FakeHold> */
    public function of(string $name): array
    {
        return [...array_filter($this->holds, static fn (FakeHold $hold): bool => in_array($name, $hold->names, true))];
    }

    /** @return list<string> */
    public function names(bool $withOthers): array
    {
        $names = [];
        foreach ($this->holds as $hold) {
            $names = $withOthers || !$hold->isOthers ? [...$names, ...$hold->names] : $names;
        }
        return [...array_unique($names)];
    }

    public function admits(FakeHold $new): bool
    {
        foreach ($new->names as $name) {
            [$permits, $limit] = [[$new->owner ?? spl_object_id($new) => $new->permits], $new->limit ?? PHP_INT_MAX];
            foreach ($this->of($name) as $hold) {
                $reenters = $new->owner !== null && $hold->owner === $new->owner && ($new->shared || !$hold->shared);
                if (!$reenters && !($new->shared && $hold->shared)) {
                    return false;
                }
                $permits[$hold->owner ?? spl_object_id($hold)] = $hold->permits;
                $limit = min($limit, $hold->limit ?? PHP_INT_MAX);
            }
            if (array_sum($permits) > $limit) {
                return false;
            }
        }
        return true;
    }

    /** That of the hold which it re-enters, or one that rises with the clock, as a test's database may outlast it. */
    public function fenceFor(FakeHold $new): int
    {
        $outer = $new->shared || count($new->names) > 1 ? null : $this->of($new->names[0])[0] ?? null;
        return $outer?->fence ?? self::$lastFence = max(self::$lastFence + 1, (int) (microtime(true) * 1e6));
    }
}

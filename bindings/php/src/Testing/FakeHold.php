<?php

declare(strict_types=1);

namespace Redlock\Testing;

use Redlock\InvalidException;

/**
 * What one acquire of a FakeClient took.
 *
 * @internal
 */
final class FakeHold
{
    public readonly string $token;
    public float $ttl;
    public int $permits = 1;
    public ?int $fence = null;

    /**
     * @param list<string> $names
     * @param bool $isOthers Whether it stands for another process's lock.
     */
    public function __construct(
        public readonly array $names,
        float $ttl,
        public bool $shared = false,
        public readonly ?int $limit = null,
        ?string $token = null,
        public readonly ?string $owner = null,
        public readonly ?string $label = null,
        public readonly bool $isOthers = false,
    ) {
        if (in_array('', $names, true)) {
            throw new InvalidException('the name is empty');
        }
        $this->token = $token ?? bin2hex(random_bytes(16));
        $this->last($ttl);
    }

    /** A test must not pass with a ttl that the library would refuse. */
    public function last(float $ttl): void
    {
        if (!($ttl >= 0.01 && $ttl <= 366 * 86400)) {
            throw new InvalidException("the ttl is $ttl; it must be 0.01 seconds to 366 days");
        }
        $this->ttl = $ttl;
    }
}

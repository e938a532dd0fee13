<?php

declare(strict_types=1);

namespace Redlock\Internal;

use Redlock\InvalidException;

use function strlen;

/**
 * The choices of one acquire, as ClientInterface::acquire describes them.
 *
 * @internal
 */
final class Options
{
    /** @param array<mixed> $also */
    public function __construct(
        private readonly bool $renew,
        private readonly ?float $maxHold,
        private readonly bool $fence = false,
        private readonly bool $shared = false,
        private readonly ?int $limit = null,
        private readonly ?string $token = null,
        private readonly ?string $owner = null,
        private readonly array $also = [],
        private readonly ?string $label = null,
        private readonly ?float $atLeast = null,
        private readonly ?int $permits = null,
        private readonly bool $flexibleLimit = false,
    ) {
    }

    /** Makes a redlock_options in $handle. */
    public function write(Handle $handle): void
    {
        // Only a returned value could be lost to a signal handler, and this one is a few bytes that hold no lock.
        /** @var \FFI\CData $options */
        $options = Library::call('redlock_options_new');
        $handle->cell[0] = $options;
        if ($this->renews()) {
            $handle->ask('redlock_options_renew');
        }
        if ($this->maxHold !== null && $this->maxHold !== INF) {
            $handle->ask('redlock_options_max_hold', [Millis::of('max hold', $this->maxHold)]);
        }
        if ($this->fence) {
            $handle->ask('redlock_options_fence');
        }
        if ($this->shared) {
            $handle->ask('redlock_options_shared');
        }
        if ($this->limit !== null) {
            $handle->ask('redlock_options_limit', [$this->limit]);
        }
        if ($this->token !== null) {
            $handle->ask('redlock_options_token', [$this->token, strlen($this->token)]);
        }
        if ($this->owner !== null) {
            $owner = Coroutine::serving()->owner($this->owner);
            $handle->ask('redlock_options_owner', [$owner, strlen($owner)]);
        }
        if ($this->label !== null) {
            $handle->ask('redlock_options_label', [$this->label, strlen($this->label)]);
        }
        if ($this->atLeast !== null) {
            $handle->ask('redlock_options_at_least', [Millis::of('at-least time', $this->atLeast)]);
        }
        if ($this->permits !== null) {
            $handle->ask('redlock_options_permits', [$this->permits]);
        }
        if ($this->flexibleLimit) {
            $handle->ask('redlock_options_flexible_limit');
        }
        foreach ($this->also as $name) {
            if (!is_string($name) && !is_int($name)) {
                throw new InvalidException('`also` must list names, but has one of type ' . get_debug_type($name));
            }
            $handle->ask('redlock_options_also', [(string) $name, strlen((string) $name)]);
        }
    }

    public function renews(): bool
    {
        return $this->renew || $this->maxHold !== null;
    }

    /** Whether any choice was made. */
    public function any(): bool
    {
        return $this->renew || $this->fence || $this->shared || $this->flexibleLimit || $this->also !== []
            || ($this->maxHold ?? $this->limit ?? $this->token ?? $this->owner) !== null
            || ($this->label ?? $this->atLeast ?? $this->permits) !== null;
    }
}

<?php

declare(strict_types=1);

namespace Redlock\Laravel;

use Redlock\Lock as Held;

/**
 * The owner of a lock and of its clones. It has no name until one is given or asked for. Until then the
 * library draws each hold's token, which lets it take the lock with a plain SET and hand it to a waiter.
 *
 * @internal
 */
final class Owner
{
    private bool $borrowsToken = false;

    public function __construct(#[\SensitiveParameter] public ?string $name)
    {
    }

    /** Its name, which it takes from $held if it has none yet. */
    public function identify(?Held $held): string
    {
        if ($this->name === null) {
            $random = random_bytes(16);
            $this->borrowsToken = $held !== null;
            $this->name = $held?->token() ?? bin2hex($random);
        }
        return $this->name;
    }

    /** For a hold whose token the library drew: another coroutine may have asked for the name during the wait. */
    public function follow(Held $held): void
    {
        if ($this->name !== null) {
            [$this->name, $this->borrowsToken] = [$held->token(), true];
        }
    }

    /** The library goes on trying a failed release, which must not free a later hold that has the same token. */
    public function returnToken(): void
    {
        $this->name = $this->borrowsToken ? null : $this->name;
    }
}

<?php

declare(strict_types=1);

namespace Redlock;

/** Why a holder has its name. Later releases may add more cases. */
enum HolderState: string
{
    /** Its process has acquired or adopted the lock. */
    case Holding = 'holding';
    /** Its process is the next waiter, and has a moment to claim the lock. */
    case Reserved = 'reserved';
    /** No process keeps the lock: `redlock acquire` took it, and it lasts for its ttl. */
    case Unattended = 'unattended';
    /** It was released or its ttl has run out. Only its at-least time keeps the name taken. */
    case AtLeast = 'at-least';
}

<?php

declare(strict_types=1);

namespace Redlock;

/** The lock is not held any more. Stop the work it guards. */
final class LostException extends RedlockException
{
}

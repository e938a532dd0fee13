<?php

declare(strict_types=1);

namespace Redlock;

/** Someone else holds the lock, and the wait, if any, ran out. */
final class BusyException extends RedlockException
{
}

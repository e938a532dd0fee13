<?php

declare(strict_types=1);

namespace Redlock;

/** The parent of everything that Redlock throws. No message contains a password. */
abstract class RedlockException extends \RuntimeException
{
}

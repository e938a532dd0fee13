<?php

declare(strict_types=1);

namespace Redlock;

/** An argument or the URL is wrong. Trying again will not help. */
final class InvalidException extends RedlockException
{
}

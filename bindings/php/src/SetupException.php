<?php

declare(strict_types=1);

namespace Redlock;

/** PHP cannot load libredlock. The message says what to install or configure. */
final class SetupException extends RedlockException
{
}

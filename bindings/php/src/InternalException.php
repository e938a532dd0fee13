<?php

declare(strict_types=1);

namespace Redlock;

/** A defect in the library, or the system denied it a resource. */
final class InternalException extends RedlockException
{
}

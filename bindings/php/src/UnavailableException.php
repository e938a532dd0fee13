<?php

declare(strict_types=1);

namespace Redlock;

/** Redis could not be reached or refused the request. */
final class UnavailableException extends RedlockException
{
}

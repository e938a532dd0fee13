<?php

declare(strict_types=1);

namespace Redlock;

/** What is at a name. */
enum Kind: string
{
    case Free = 'free';
    case Exclusive = 'exclusive';
    case Shared = 'shared';
    /** A key that this library did not write: another library's lock, or no lock at all. */
    case Foreign = 'foreign';
}

<?php

declare(strict_types=1);

namespace Redlock;

/** One name of a lock, as Redis has it. */
final class Key
{
    /**
     * @param string $key The whole key, with the URL's prefix.
     * @param ?int $fence This name's present fence; null unless the acquire asked for one.
     */
    public function __construct(public readonly string $key, public readonly ?int $fence = null)
    {
    }
}

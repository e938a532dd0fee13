<?php

declare(strict_types=1);

namespace Redlock\Tests\Support;

final class Manual
{
    /** @return list<string> The page's code blocks in one language. */
    public static function blocks(string $page, string $language): array
    {
        preg_match_all("/^```$language\n(.*?)^```/ms", file_get_contents(TestCase::ROOT . "/docs/$page"), $matches);
        return $matches[1] ?: throw new \LogicException("$page has no $language block");
    }
}

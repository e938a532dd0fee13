<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Redlock\Tests\Support\{Folder, Process, TestCase};

/**
 * PHP frees an argument that it never passed if a signal handler throws just before the
 * SEND opcode. That window is too short for a signal to find, so this reads the opcodes.
 */
final class OpcodesTest extends \PHPUnit\Framework\TestCase
{
    /** They read settings, once, in the midst of the framework's own code. The fake has no library behind it. */
    private const SETTINGS = '/(Url|Settings|StoreOptions|Driver|StoreFactory|Bundle|Testing\/\w+)\.php$/';

    public function testNoArgumentIsPassedWhereASignalHandlerCanRun(): void
    {
        $files = glob(TestCase::ROOT . '/bindings/php/src/{,*/,*/*/}*.php', GLOB_BRACE);
        self::assertGreaterThan(40, count($files));
        self::assertSame([], self::hazards(preg_grep(self::SETTINGS, $files, PREG_GREP_INVERT)));
    }

    public function testEachKindOfHazardIsFound(): void
    {
        $folder = new Folder();
        $file = $folder->write('sample.php', '<?php namespace N; class C {
            function builtIn($a) { $this->m(strrev($a)); }
            function choice($a) { $this->m($a ? 1 : 2); }
            function fallback($a) { $this->m(1, $a ?? 2); }
            function safe($a) { $b = $a ?? strrev($a); $this->m($b, $this->m($a)); }
        }');
        self::assertSame(['N\C::builtIn', 'N\C::choice', 'N\C::fallback'], array_keys(self::hazards([$file])));
    }

    /** A handler runs after a jump, and after a built-in function: the binding has only methods of its own. */
    private static function hazards(array $files): array
    {
        // As compiled, and as optimised.
        $flags = ['-dopcache.enable_cli=1', '-dopcache.file_update_protection=0', '-dopcache.opt_debug_level=0x30000'];
        $compile = 'array_map("opcache_compile_file", array_slice($argv, 1));';
        $dump = (new Process([PHP_BINARY, ...$flags, '-r', $compile, ...$files]))->output();
        $hazards = [];
        foreach (preg_split('/^(?=\S.*:\n +; \(lines=)/m', $dump) as $function) {
            preg_match_all('/^(\d{4}) (?:\w+ = )?(\w+)(.*)/m', $function, $all);
            [, $numbers, $opcodes, $operands] = $all;
            $jumps = preg_grep('/^(JMP|COALESCE|MATCH$)/', $opcodes);
            [$targets, $calls, $ended] = [implode(array_intersect_key($operands, $jumps)), [], ''];
            foreach ($opcodes as $index => $opcode) {
                $exposed = str_contains($ended, 'FCALL') || str_contains($targets, " $numbers[$index]");
                if ($exposed && str_starts_with($opcode, 'SEND_')) {
                    $hazards[strstr($function, ":\n", true)] = preg_filter('/.*?; (\/\S+).*/s', '$1', $function);
                }
                preg_match('/^(INIT_.*CALL|NEW)/', $opcode) && $calls[] = $opcode;
                $ended = preg_match('/^(DO_.CALL|CALLABLE_CONVERT)/', $opcode) ? array_pop($calls) : '';
            }
        }
        return $hazards;
    }
}

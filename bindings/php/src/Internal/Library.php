<?php

declare(strict_types=1);

namespace Redlock\Internal;

use FFI;
use FFI\CData;
use FFI\CType;
use Redlock\SetupException;

/**
 * Loads libredlock. It is the only class that uses FFI's own methods, so it is
 * the only one that ffi.enable=preload needs to be preloaded.
 *
 * @internal
 */
final class Library
{
    /** @var string */
    private const NAME = PHP_OS_FAMILY === 'Darwin' ? 'libredlock.1.dylib' : 'libredlock.so.1';
    private const VERSION_FUNCTION = 'uint32_t redlock_abi_version(void);';

    /** @var ?Abi Public for Handle, which exists only once the library is loaded. */
    public static ?FFI $ffi = null;
    private static ?CType $cell = null;

    /** @return Abi A type that types.php makes for the type checker, as is Cell. */
    public static function ffi(): FFI
    {
        return self::$ffi ?? self::keepFirst(self::load());
    }

    /**
     * Calls a C function whose first argument is no object, in the way that Handle explains.
     *
     * @param list<mixed> $arguments
     */
    public static function call(string $function, array $arguments = [], ?FFI $ffi = null): mixed
    {
        $ffi ??= self::ffi();
        return call_user_func([$ffi, $function], ...$arguments);
    }

    /**
     * FFI frees the types that it makes on the fly before Request cleans up, and
     * piles them up until then. So redlock.h declares this one.
     *
     * @return Cell Room for one pointer, at first NULL, that C takes as an out-parameter.
     */
    public static function cell(): CData
    {
        $ffi = self::$ffi ?? self::ffi();
        $type = self::$cell ??= $ffi->type('redlock_cell');
        /** @var Cell */
        return $ffi->new($type);
    }

    /** @return CData&\ArrayAccess<int, int> Room for an event's tag. */
    public static function tag(): CData
    {
        /** @var CData&\ArrayAccess<int, int> */
        return self::ffi()->new('uint64_t[1]');
    }

    /**
     * Copies what a function lends as a pointer and a length.
     *
     * @param Cell $cell Holds the function's first argument.
     */
    public static function bytes(string $function, CData $cell, int ...$more): string
    {
        $ffi = self::ffi();
        /** @var CData&\ArrayAccess<int, int> $length */
        $length = $ffi->new('size_t[1]');
        $rest = [...$more, $length];
        /** @var ?CData $start */
        $start = call_user_func([$ffi, $function], $cell[0], ...$rest);
        return $start === null ? '' : FFI::string($start, $length[0]);
    }

    /**
     * Reading a file may let another coroutine load the library first. Replacing that one would free types in use.
     *
     * @param Abi $loaded
     * @return Abi
     */
    private static function keepFirst(FFI $loaded): FFI
    {
        return self::$ffi ??= $loaded;
    }

    /** @return Abi */
    private static function load(): FFI
    {
        if (!extension_loaded('ffi')) {
            throw new SetupException(
                "Redlock needs PHP's FFI extension; install it and put extension=ffi in php.ini",
            );
        }
        $path = (string) getenv('REDLOCK_LIBRARY');
        $preloaded = $path === '' ? self::preloaded() : null;
        $path = $path === '' ? ($preloaded === null ? self::bundled() : null) ?? self::NAME : $path;
        try {
            /** @var Abi $ffi */
            $ffi = $preloaded ?? FFI::cdef(self::declarations(), $path);
        } catch (FFI\Exception $failure) {
            throw self::explain($path, $failure);
        }
        if (self::version($ffi) < $ffi->REDLOCK_ABI_VERSION) {
            throw self::outdated($path, $ffi, "this binding needs version {$ffi->REDLOCK_ABI_VERSION}");
        }
        return $ffi;
    }

    /** The Composer package carries a library for each kind of Linux. */
    private static function bundled(): ?string
    {
        $folder = dirname(__DIR__, 2) . '/lib';
        if (PHP_OS_FAMILY !== 'Linux' || !is_dir($folder)) {
            return null;
        }
        try {
            // This asks the libc that PHP runs on, whichever others are installed.
            FFI::cdef('const char *gnu_get_libc_version(void);');
            $libc = 'gnu';
        } catch (FFI\Exception) {
            $libc = 'musl';
        }
        $file = "$folder/" . php_uname('m') . "-$libc/" . self::NAME;
        return is_file($file) ? $file : null;
    }

    private static function preloaded(): ?FFI
    {
        try {
            return ini_get('ffi.preload') === '' ? null : FFI::scope('redlock');
        } catch (FFI\Exception) {
            return null;
        }
    }

    private static function declarations(): string
    {
        return (string) file_get_contents(__DIR__ . '/../../redlock.h');
    }

    /** One missing symbol fails all the declarations, so this tries ever more of them. */
    private static function explain(string $path, FFI\Exception $failure): SetupException
    {
        try {
            FFI::cdef();
        } catch (FFI\Exception) {
            $preload = dirname(__DIR__, 2) . '/preload.php';
            return new SetupException(
                "PHP does not let Redlock use FFI; put php_admin_value[ffi.enable] = true in php-fpm's pool, or in "
                . "php.ini either ffi.enable=true or ffi.enable=preload and opcache.preload=$preload, and restart PHP",
            );
        }
        try {
            $ffi = FFI::cdef(self::VERSION_FUNCTION, $path);
            return self::outdated($path, $ffi, $failure->getMessage());
        } catch (FFI\Exception $failure) {
            return new SetupException(
                "libredlock cannot be loaded from $path; install it with `make install` and run ldconfig, or set "
                . 'REDLOCK_LIBRARY to the library\'s path (for php-fpm, with env[REDLOCK_LIBRARY] in the pool): '
                . $failure->getMessage(),
            );
        }
    }

    private static function version(FFI $ffi): int
    {
        return (int) self::call('redlock_abi_version', [], $ffi);
    }

    private static function outdated(string $path, FFI $ffi, string $problem): SetupException
    {
        $version = self::version($ffi);
        return new SetupException(
            "$path has ABI version $version and does not match the PHP binding ($problem); "
            . 'install the libredlock of the same release or a later one, and restart PHP',
        );
    }
}

#!/bin/sh
# Usage: install.sh library DESTDIR PREFIX
set -eu
root=$2$3
mkdir -p "$root/lib/pkgconfig" "$root/include"
install -C -m 755 build/out/libredlock.so.1 "$root/lib"
install -C -m 644 build/out/libredlock.a "$root/lib"
install -C -m 644 include/redlock.h "$root/include"
ln -sf libredlock.so.1 "$root/lib/libredlock.so"
cat >"$root/lib/pkgconfig/redlock.pc" <<PC
prefix=$3
libdir=\${prefix}/lib
includedir=\${prefix}/include

Name: redlock
Description: Distributed locks on Redis
Version: 1.0.0
Cflags: -I\${includedir}
Libs: -L\${libdir} -Wl,-rpath,\${libdir} -lredlock
Libs.private: -lpthread -ldl -lm
PC

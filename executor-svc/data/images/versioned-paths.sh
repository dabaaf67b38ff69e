#!/bin/sh
# Scripts that were written for Judge0 name each toolchain by a path with its version. This links
# those paths to the image's toolchains.
set -eu

# link DIRECTORY PROGRAM...
link() {
  directory=/usr/local/$1
  shift
  mkdir -p "$directory"
  for program; do
    ln -s "$(command -v "$program")" "$directory/$program"
  done
}

for version in 7.4.0 8.3.0 9.2.0; do
  link "gcc-$version/bin" gcc g++
done
link bash-5.0/bin bash
link go-1.13.5/bin go gofmt
link lua-5.3.5/bin lua luac
ln -s bin/lua /usr/local/lua-5.3.5/lua53
ln -s bin/luac /usr/local/lua-5.3.5/luac53
link mono-6.6.0.161/bin mcs mono
link node-12.14.0/bin node
link openjdk13/bin jar java javac
link php-7.4.1/bin php
link python-3.8.1/bin python3
link ruby-2.7.0/bin ruby
link rust-1.40.0/bin rustc

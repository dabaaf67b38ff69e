#!/bin/sh
# Prepares .NET's C# compiler to be run without MSBuild, with the settings of a new console project.
set -eu
root=/opt/conda/lib/dotnet
ln -s "$root/dotnet" dotnet
ln -s "$root"/sdk/*/Roslyn/bincore roslyn

runtime=$(basename "$root"/shared/Microsoft.NETCore.App/*)
printf '{"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": "%s"}}}\n' \
  "$runtime" >main.runtimeconfig.json

printf 'global using %s;\n' System System.Collections.Generic System.IO System.Linq System.Net.Http \
  System.Threading System.Threading.Tasks >ImplicitUsings.cs

{
  echo -nologo -nostdlib -optimize -unsafe -utf8output -nullable:annotations -define:TRACE
  printf -- '-reference:%s\n' "$root"/packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll
  echo "$PWD/ImplicitUsings.cs"
} >csc.rsp

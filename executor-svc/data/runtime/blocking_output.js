// Makes Node write to a pipe as it does to a file or a terminal: at once. It would otherwise queue
// what does not fit, and `process.exit()` would drop that.

for (const name of ["stdout", "stderr"]) {
  const original = Object.getOwnPropertyDescriptor(process, name) ?? {};
  // Node opens each stream when it is first used.
  Object.defineProperty(process, name, {
    ...original,
    get() {
      const stream = original.get?.call(process);
      stream?._handle?.setBlocking?.(true);
      Object.defineProperty(process, name, original);
      return stream;
    },
  });
}

// Gives Jest CommonJS in place of ES module syntax and TypeScript. Node runs everything else as it is,
// and Babel's usual preset would take seconds to load.

module.exports = require("babel-jest").default.createTransformer({
  babelrc: false,
  configFile: false,
  plugins: [
    require.resolve("@babel/plugin-proposal-export-namespace-from"),
    require.resolve("@babel/plugin-proposal-dynamic-import"),
    require.resolve("@babel/plugin-transform-modules-commonjs"),
  ],
  overrides: [{ test: /\.[cm]?tsx?$/, presets: [require.resolve("@babel/preset-typescript")] }],
});

import js from "@eslint/js";

const MARKUP_SINKS = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  { ignores: ["*", "!src", "!examples"] },
  {
    files: ["src/**/*.js", "examples/shop/*.js"],
    rules: {
      ...js.configs.recommended.rules,
      // tsc knows the browser's globals, and checks this.
      "no-undef": "off",
      eqeqeq: "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...MARKUP_SINKS.map((property) => ({ property, message: "Set text, never HTML: visitors choose their ids." })),
      ],
    },
  },
];

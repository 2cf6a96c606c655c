const { configs } = require("@eslint/js");

const PARSES_HTML = ["innerHTML", "outerHTML", "insertAdjacentHTML", "srcdoc"];

module.exports = [
  configs.recommended,
  {
    rules: {
      "no-undef": "off", // tsc knows the browser's names
      eqeqeq: "error",
      "no-eval": "error",
      "no-new-func": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-syntax": [
        "error",
        ...PARSES_HTML.map((name) => ({
          selector: `Identifier[name="${name}"]`,
          message: "Names and labels must stay text: build nodes with dom.js.",
        })),
      ],
    },
  },
];

// What the build bundles of Ajv: a class for each draft of JSON Schema, and the formats.
module.exports = {
  "draft-04": require("ajv-draft-04"),
  "draft-07": require("ajv"),
  "2019-09": require("ajv/dist/2019.js"),
  "2020-12": require("ajv/dist/2020.js"),
  addFormats: require("ajv-formats"),
};

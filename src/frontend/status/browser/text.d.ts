// The bundler inlines these two files as text.

declare module "*/browser/script.js" {
  const text: string;
  export default text;
}

declare module "*/browser/style.css" {
  const text: string;
  export default text;
}

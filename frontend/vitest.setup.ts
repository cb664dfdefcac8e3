// The little of a browser that modules touch as they load. The application is served under a prefix.
Object.assign(globalThis, {
  location: new URL("http://localhost/board/"),
  history: { state: null },
  addEventListener: () => {},
  document: {
    querySelector: (selector: string) => ({ content: selector.includes("root") ? "/board/" : "token" }),
  },
});

declare namespace Cloudflare {
  interface Env {
    SESSION: DurableObjectNamespace;
    DIRECTORY: DurableObjectNamespace;
    BOOKS: DurableObjectNamespace<import("../../app/books.ts").Books>;
    BELAY_API_KEY: string;
  }
}

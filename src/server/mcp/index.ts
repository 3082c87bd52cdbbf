export { serveMcpHttp } from "./http.js";
export { serveMcpStdio } from "./stdio.js";

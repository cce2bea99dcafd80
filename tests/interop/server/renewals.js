// Tells how often each open channel has been given new keys.
module.exports = ({ server, commands }) => {
  commands.renewals = () => server.getChannels().map((channel) => channel.securityTokenCount - 1);
};
